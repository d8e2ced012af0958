"""Train a model: `python train.py dataset=mall head=ldl`. The settings are in conf/."""

from crowdnet.training.entry import main

if __name__ == "__main__":
    main()
