# Any of Lightning's loggers can be named like this one.
_target_: lightning.pytorch.loggers.CSVLogger
save_dir: null # the run's folder
name: logs
