"""The verbs. `pyptk` offers each of them, and each command of `ptk` is a thin call of one."""
