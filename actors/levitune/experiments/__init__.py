"""The kinds of experiment that a run can carry out, and the settings that choose one."""
