"""Every number that the baseline and the monitor rest on, with its unit and reason.

"Length" is that of the usual batch, and a tick is one block of its profile.
"""

# Which history counts
MOST_BATCHES = 30  # batches; a plant drifts, so older ones say little about today
FEWEST_TO_EXPECT = 3  # batches; fewer cannot say how much a transition's time varies
FEWEST_TO_JUDGE = 5  # batches; fewer leave no spread to measure once one is left out
AMPLE = 20  # batches; fewer say so much the less about how long an output may rest
SHORTEST_SHARE = 0.25  # of the length; a shorter batch is a false start or a test
FREAK = 10.0  # times the limit; no limit gives way so far, and a good batch that stayed there had a fault

# The schedule
TOLERANCE_SDS = 5.0  # SDs of a transition's time; people's timing has long tails
LEAST_TOLERANCE = 0.007  # of the length; two hours in 12 days
REACH_TO_NEIGHBOUR = 0.6  # of the way to the next like transition; farther off, it is that one
REACH_OF_RECIPE = 0.35  # of the length; the same, for a transition that has no like
RELIABLE_SHARE = 0.8  # of the good batches; a rarer transition is never missed, and sets no clock
EARLY_TOLERANCES = 4  # tolerances; a transition that is earlier still is some other one
GRACE = 900.0  # seconds; the detector's time to notice a transition

# The course
LAB_TICKS = 512  # in the length, where there are lab results alone; finer than any sampling
ALIGNMENT_GAIN = 0.8  # ratio of spreads; a smaller gain is not worth a second clock
ANCHOR_ROWS = 6  # rows; a move that lasts so long is no dip, and so may start a phase
JITTER = 0.01  # of the length; what good batches do at one time, they may do this much sooner or later
UNLIKE_SAMPLING = 1.5  # ratio of sampling intervals; beyond it, one side may hold averages
LEAST_OF_RANGE = 0.001  # of a variable's range, or of its one value; a smaller difference is none
LEAST_LOG_SPREAD = 0.06  # of a log; scatter that differs by less is the same
MOST_LOG_SCATTER = 3.0  # of a log; one tick counts for no more, so a single pulse is no change of scatter

# The views and their limits
WIDENING = 4  # from one view's width to the next; any duration is near one of them
SCATTER_TICKS = 64  # ticks; over fewer, a few pulses would pass for a change of scatter
SUREST = 0.01  # chance; no one equal reading is taken to be less likely than this
LEAST_STUCK = 6.0  # readings as unlikely as that; a run of them is no chance
RATE = 0.02  # of good batches; those that would cross a band if all were normal, and again for additions
LOOKS = 7  # for each variable; about how many independent chances its wide views have to cross
UNUSUAL = 0.8  # of a band; beyond it, a good batch had an upset, and a tag may be named beside a fault
RECORD_MARGIN = 3.0  # times the good batches' largest upset; the next record is seldom farther
MOST_SCORE = 1000.0  # a tag that was always 0 has no scale, and any other value would score without end

# Excursions and events
QUIET = 0.02  # of the length; back on course for this long, an excursion has ended
MARGINAL = 1.5  # score; an excursion that ended without growing beyond it is no origin of a later one
OUTPUT_ODDS = 5.0  # times; how much likelier a set point or output is to be the cause than a measured tag
MOST_STEADY = 50.0  # offset over its ripple; a tag that stands still is no steadier than a clean step
STALE = 0.05  # of the length; after this long without news, a sudden fault is a new one and no sequel

# Probes
FAULT_SECONDS = 1800.0  # seconds; to be frozen or apart for less may be a calibration
FAULT_ROWS = 20  # rows; fewer equal readings may be chance
TWIN_NOISES = 25.0  # SDs of the twins' difference; sound probes drift by several
TWIN_MARGIN = 1.5  # times as far as the twins have parted in any good batch
TWIN_OFFSET = 0.015  # of the twins' first level; 0.1 pH or half a degree
TWIN_SLOPE = 0.1  # of the way that both twins have come; their slopes differ too
