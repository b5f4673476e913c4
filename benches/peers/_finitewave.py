"""Times finitewave in its own interpreter, since it needs NumPy 1 and we need NumPy 2.

It reads problems as JSON, and prints for each the CPU seconds and the activation times along x.
"""

import json
import sys
from time import process_time


def solve(shape, spacing, step, duration, diffusivity, paced, track_every):
    import finitewave as fw  # here, since asv imports every module

    rows, columns = (count + 2 for count in shape)  # its outermost nodes are not tissue
    model = fw.MitchellSchaeffer()
    model.dt, model.dr, model.D_model = step, spacing, diffusivity
    model.prog_bar = False
    model.cardiac_tissue = fw.CardiacTissue([rows, columns])
    model.stim_sequence, model.tracker_sequence = fw.StimSequence(), fw.TrackerSequence()
    model.stim_sequence.add_stim(fw.StimCurrentCoord(0, 2.0, 1.0, 1, paced + 1, 1, columns - 1))
    tracker = fw.ActivationTimeTracker()
    tracker.threshold, tracker.step = 0.7, track_every
    model.tracker_sequence.add_tracker(tracker)
    model.t_max = 2 * step
    model.run(num_of_threads=1)  # compiles its kernels
    model.t_max, start = duration, process_time()
    model.run(initialize=False, num_of_threads=1)
    return process_time() - start, tracker.output[1:-1, columns // 2].tolist()


if __name__ == "__main__":
    print(json.dumps([solve(**problem) for problem in json.load(sys.stdin)]))
