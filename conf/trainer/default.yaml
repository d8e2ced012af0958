# Arguments of Lightning's Trainer. Add others as +trainer.NAME=VALUE.
accelerator: auto
devices: 1
num_nodes: 1
strategy: auto
precision: null # null: mixed on CUDA, and on a CPU with bf16
gradient_clip_val: 200.0 # against rare spikes only: clipping often would bias the count
deterministic: warn
