from labspawner.history.job_logs import JobLogs
from tests.unit.history.builders import START


async def test_a_job_keeps_the_logs_of_its_latest_runs(database):
    logs = JobLogs(database)
    await logs.save("other", 1, "kept", START)
    for serial in range(2, 52, 2):
        await logs.save("spare", serial, f"run {serial}", START)
    assert sorted(await logs.of("spare")) == list(range(12, 52, 2))
    assert await logs.of("other") == {1: "kept"}
