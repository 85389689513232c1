"""Records in a notebook: a `repr` of one line from `headlines`, and HTML of bounded size from `views`.

Start at `views.html_of`, which `tfinspect.base.viewable` calls. A view is the record's report, with its columns and lines
turned into HTML by `markup`. That is the one module that writes tags, and so the one that escapes a model's text.
"""
