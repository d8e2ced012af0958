# For one camera: people keep their size, while the light and the stream's quality change.
zoom: [0.7, 1.4] # of crops
unscaled: 0.25 # the share of crops that are not zoomed
aspect: 0.1 # the largest stretch, as a logarithm
flip: 0.5
colour: 0.35 # the strength of changes in light, contrast and colour
grey: 0.35 # the share of samples without colour
banding: 0.2 # the share with 10 to 40 levels of each colour, as from a palette or a dim sensor
degrade: 0.5 # the share that is blurred or sharpened, given noise and compressed
coarsest: 2.5 # the most that those are shrunk by on the way
empty: 0.02 # the share of samples replaced by a drawn picture of nobody
mosaic: 0.0 # the share of crops that are made of four smaller ones
turn: 0.0 # the share of crops that are turned by right angles
text: 0.0 # the share of crops with a line of text burned in
heap: 0.0 # the share of crops from pictures of nobody on which small things are piled
whole: 0.15 # the share of whole frames, as used with counts alone, that are changed at all
