# The step's `config`, for `databus plugin test`.
at_least: 100
