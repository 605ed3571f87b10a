"""From the paths that a user gives to JSON records.

`inputs` finds the files, and each becomes a `source`. That reads its bytes through `unpacking`,
and its records through `scanning`.
"""
