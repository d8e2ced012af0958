"""Train a model: `python train.py dataset=mall head=ldl`. The settings are in conf/."""

from crowdnet.errors import exit_on_error

if __name__ == "__main__":
    with exit_on_error():
        from crowdnet.pipeline.entry import main
    main()
