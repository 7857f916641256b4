"""Run many notebooks at once, each in a sandbox, and hand them back as they finish."""

from collections.abc import Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import replace
from queue import SimpleQueue
from typing import Self

from course_lib.checks.notebooks.plan import Plan, make_plan
from course_lib.errors import CourseError
from course_lib.grading.answer_key import HIDDEN_TESTS, AnswerKey
from course_lib.grading.execution.confinement import Limits, Sandbox
from course_lib.grading.execution.verdicts import Runs, assess, run_notebook
from course_lib.grading.scoring.marker import Job


class Runner:
    """The threads only wait for their sandboxes. Judging and the gradebook stay with the caller."""

    def __init__(self, key: AnswerKey, sandboxes: list[Sandbox], limits: Limits) -> None:
        self.key, self.sandboxes, self.limits = key, sandboxes, limits
        self.idle: SimpleQueue[Sandbox] = SimpleQueue()
        for sandbox in sandboxes:
            self.idle.put(sandbox)
        self.threads = ThreadPoolExecutor(len(sandboxes))
        self.solution_passes = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for sandbox in self.sandboxes:
            sandbox.cancel()
        self.threads.shutdown(cancel_futures=True)
        for sandbox in self.sandboxes:
            sandbox.close()

    def run_all(self, jobs: Iterable[Job]) -> Iterator[tuple[Job, Future[Runs]]]:
        """Only a few notebooks are in memory at a time, however large the class."""
        running: dict[Future[Runs], Job] = {}
        trial = None
        for job in jobs:
            trial = trial or self._submit(self._solution())
            running[self._submit(job.plan)] = job
            while len(running) > 2 * len(self.sandboxes):
                yield from self._finished(running, trial)
        while running and trial:
            yield from self._finished(running, trial)

    def _finished(
        self, running: dict[Future[Runs], Job], trial: Future[Runs]
    ) -> Iterator[tuple[Job, Future[Runs]]]:
        if not self.solution_passes:
            self._require_full_marks(trial.result())
        for future in wait(running, return_when=FIRST_COMPLETED).done:
            yield running.pop(future), future

    def _solution(self) -> Plan:
        """The solution as a student would hand it in, without its hidden tests."""
        cells = [
            replace(cell, source=cell.source.partition(HIDDEN_TESTS)[0])
            for cell in self.key.notebook.cells
        ]
        return make_plan(replace(self.key.notebook, cells=cells), list(self.key.tests))

    def _require_full_marks(self, runs: Runs) -> None:
        """If even the solution fails on this computer, every zero would be wrong."""
        for result in assess(runs, self.key):
            if not result.passed:
                causes = [*runs.public.notes(), *result.feedback.paragraphs]
                raise CourseError(
                    f"The solution itself fails {result.name} here, so nobody was graded. "
                    + " ".join(causes[:2])
                )
        self.solution_passes = True

    def _submit(self, plan: Plan) -> Future[Runs]:
        def run() -> Runs:
            sandbox = self.idle.get()
            try:
                return run_notebook(plan, self.key, sandbox, self.limits.seconds)
            finally:
                self.idle.put(sandbox)

        return self.threads.submit(run)
