"""Items from folders. `reader.py` is the way in; the other modules decide on the layout.

`samples` and `tree` hold what is known of the paths. `layout` detects a layout, with the help of
`names` and `suspects`; `pattern_checks` and `rerun_checks` question one that is given or kept.
`alternatives`, `readings` and `stops` work out and word what a stop offers.
"""
