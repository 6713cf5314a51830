"""`stair.tune`: trying other schedules and algorithms, and keeping those that are faster.

In the order in which to read them:

    decisions, rig      what can be tuned, and a small model around one decision
    space, search       its candidates, by number, and which of them to try next
    trials, bands       building, filtering and checking one candidate
    timing, lock        timing it beside the default
    workers             doing that in a child process
    campaign            sharing a budget between decisions
    rounds, tuner       profiling the whole model, and checking the winners in it
    records, applying   the file of results, and compiling with it
"""
