"""The order in which waiting jobs start."""

import asyncio
from collections import Counter

from hypothesis import given
from hypothesis import strategies as st

from foldline_services.orchestrator.job_queue import JobQueue


class QueueDriver:
    """Jobs that hold their slot until they are finished. The first letter of a job's id is its owner."""

    def __init__(self, slot_count):
        self.queue, self.running_ids, self.tasks = JobQueue(slot_count), [], {}

    async def submit_jobs(self, *job_ids, is_long=False):
        async def run_job(job_id):
            async with self.queue.acquire_slot(job_id, job_id[0], is_long):
                self.running_ids.append(job_id)
                try:
                    await asyncio.Future()
                finally:
                    self.running_ids.remove(job_id)

        self.tasks |= {job_id: asyncio.create_task(run_job(job_id)) for job_id in job_ids}
        await asyncio.sleep(0)

    async def finish_job(self, job_id):
        self.tasks[job_id].cancel()
        await asyncio.wait([self.tasks.pop(job_id)])
        await asyncio.sleep(0)


def test_owners_alternate_and_positions_predict_order():
    async def run_scenario():
        driver = QueueDriver(2)
        await driver.submit_jobs(*(f"a{index}" for index in range(500)), "b0", "b1", "b2")
        assert driver.running_ids == ["a0", "a1", "b0"]
        assert [driver.queue.get_position(job_id) for job_id in ("b0", "b1", "a2", "b2", "a499")] == [0, 1, 2, 3, 500]
        await driver.finish_job("a0")
        assert driver.running_ids == ["a1", "b0"]
        await driver.finish_job("b0")
        await driver.finish_job("a2")  # cancelled while it waits
        await driver.finish_job("a1")
        assert driver.running_ids == ["b1", "a3"]

    asyncio.run(run_scenario())


def test_long_targets_get_half_of_the_slots():
    async def run_scenario():
        driver = QueueDriver(4)
        await driver.submit_jobs("a0", "a1", "a2", is_long=True)
        await driver.submit_jobs("a3", "a4", "a5")
        assert driver.running_ids == ["a0", "a1", "a3", "a4"]
        await driver.finish_job("a0")
        assert driver.running_ids[-1] == "a2"

    asyncio.run(run_scenario())


@given(slot_count=st.integers(1, 4), events=st.lists(st.sampled_from("abc") | st.integers(0, 50), max_size=40))
def test_no_slot_idles_and_no_owner_starves(slot_count, events):
    async def run_scenario():
        driver = QueueDriver(slot_count)
        for index, event in enumerate(events):
            if isinstance(event, str):
                await driver.submit_jobs(f"{event}{index}")
            elif driver.tasks:
                await driver.finish_job(list(driver.tasks)[event % len(driver.tasks)])
            running_counts = Counter(job_id[0] for job_id in driver.running_ids)
            assert running_counts.keys() == {job_id[0] for job_id in driver.tasks}
            assert min(slot_count, len(driver.tasks)) <= running_counts.total() <= slot_count + 2

    asyncio.run(run_scenario())
