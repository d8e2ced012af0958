"""From rows to the page of `crowdnet summary`, in steps that can each be called alone.

files.read_rows(path)          a file's cells, through tables.typed, as tables
timelines.timelines_of(...)    each camera's rows in order, with the time that each stands for
totals.summarise(timeline)     means, peaks, crossings and gaps, by hour, day and weekday
page.render(summaries)         the page, and hourly.hourly_csv(summaries) its table
"""

import os

# Polars' allocator keeps freed memory for over a second, in which a month of rows is copied twice.
os.environ.setdefault("_RJEM_MALLOC_CONF", "dirty_decay_ms:50,muzzy_decay_ms:0")
