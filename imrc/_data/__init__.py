"""From users' arguments to checked rows, task by task.

`values` says what one value means, and `frames` takes any container apart. `time`, `columns`,
`classes` and `features` are what a model knows of its tasks, X and y. `history` holds the rows, and
`identity` says which of them are the same, and in what order they stand. `text` finds free text and
identifiers and hashes their words, which `bags` lets rows carry.
"""
