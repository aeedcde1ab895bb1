"""Files and frames become batches of columns, with each row's position and label.

`open` is the door and `source` the contract. Behind them, imports run from `cells` to `layout`, `passes` and `files`.
"""
