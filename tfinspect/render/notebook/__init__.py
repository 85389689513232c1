"""Records in a notebook: a one-line `repr` from `headlines`, and HTML of bounded size from `views` and `figures`.

Start at `views.html_of`, which `tfinspect.base.viewable` calls. A view is the record's report, with its columns and
lines turned into HTML by `markup`. That is the only module that writes tags, and so the one that escapes model text.
"""
