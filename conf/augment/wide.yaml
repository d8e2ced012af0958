# For scenes that the model will not have seen. camera.yaml explains the fields.
zoom: [0.5, 1.4]
unscaled: 0.05
aspect: 0.12
flip: 0.5
colour: 0.4
grey: 0.15
banding: 0.04
degrade: 0.6
coarsest: 3.0
empty: 0.005
whole: 1.0
mosaic: 0.45
turn: 0.03
text: 0.04
heap: 0.15
