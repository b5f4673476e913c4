"""The whole job, and what is asked of its result. A spacing of 2 mm gives 85,000 cells."""

import cardiobayes as cb
from cardiobayes.anatomy.idealised import left_ventricle
from cardiobayes.studies.demo import simulated_case

from .sizes import sizes


def _case(spacing, points):
    return simulated_case(0, left_ventricle(spacing), points=points)[0]


class WholeJob:
    params = [sizes(7.0, 4.0, 2.0), sizes(500, 5000)]
    param_names = ["spacing", "points"]
    number, repeat, rounds, warmup_time, timeout = 1, 1, 1, 0, 300

    def setup(self, spacing, points):
        self.case = _case(spacing, points)

    def time_personalise(self, spacing, points):
        cb.personalise(self.case)

    def peakmem_personalise(self, spacing, points):
        cb.personalise(self.case)

    def time_prepare(self, spacing, points):
        cb.prepare(self.case)


class UsingAResult:
    timeout = 300

    def setup_cache(self):
        cb.personalise(self._case(), refine=False).save("result", report=False)

    def _case(self):
        return _case(sizes(7.0, 2.0)[-1], 500)

    def setup(self):
        self.case = self._case()
        self.line = cb.Block([(30, 0, -10), (25, 0, -45)])

    def time_predict(self):
        cb.predict("result", case=self.case)

    def time_predict_with_a_block(self):
        cb.predict("result", case=self.case, block=self.line)

    def time_advise(self):
        cb.advise("result", case=self.case)
