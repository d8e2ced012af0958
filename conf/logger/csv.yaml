_target_: crowdnet.training.tracking.CsvTracker
