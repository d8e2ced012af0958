# For scenes that the model will not have seen. camera.yaml explains the fields.
zoom: [0.55, 2.8]
unscaled: 0.1
aspect: 0.12
flip: 0.5
colour: 0.5
grey: 0.15
degrade: 0.7
coarsest: 3.0
empty: 0.04
whole: 1.0
