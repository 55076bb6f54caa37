"""Starting the sandbox's parts in order, and stopping them in reverse."""

import asyncio
import logging
import signal
from collections.abc import Callable
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

from labspawner.sandbox import SandboxError
from labspawner.sandbox.control_plane import ControlPlane
from labspawner.sandbox.description import load_description
from labspawner.sandbox.examples.filling import add_examples
from labspawner.sandbox.folder import Folder
from labspawner.sandbox.hami.scheduler import Scheduler
from labspawner.sandbox.hami.server import serve_hami
from labspawner.sandbox.hub_process import HubProcess
from labspawner.sandbox.installation import install
from labspawner.sandbox.processes import LOOPBACK, Child, claim_port
from labspawner.sandbox.programs import install_programs
from labspawner.sandbox.simulated import gpu_exporter
from labspawner.sandbox.simulated.agent import Agent
from labspawner.sandbox.simulated.containers import Runtime
from labspawner.sandbox.simulated.log_server import serve_logs
from labspawner.sandbox.simulated.metrics_server import run_metrics_server
from labspawner.sandbox.simulated.pod_runner import Machine
from labspawner.sandbox.simulated.storage import Provisioner
from labspawner.sandbox.simulated.tasks import BackgroundTasks


@dataclass(frozen=True)
class Options:
    directory: Path
    port: int | None = None
    config: Path | None = None
    cluster: Path | None = None
    stub_notebooks: bool = False
    examples: bool = False


DEFAULT_PORT = 8000


async def run_sandbox(options: Options) -> None:
    """Run the sandbox until SIGINT or SIGTERM, and return with every process gone."""
    sandbox = Sandbox(options)
    async with sandbox.parts:
        running = asyncio.create_task(sandbox.run())

        def interrupt() -> None:
            if not running.cancelling():
                running.cancel()
                with suppress(OSError):  # After SIGHUP there is no terminal.
                    print("Stopping the sandbox…", flush=True)

        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            asyncio.get_running_loop().add_signal_handler(number, interrupt)
        with suppress(asyncio.CancelledError):
            await running


class Sandbox:
    def __init__(self, options: Options) -> None:
        self.parts = AsyncExitStack()
        self._options = options
        self._description = load_description(options.cluster)
        if options.config and not options.config.is_file():
            raise SandboxError(f"--config {options.config} is not a file.")
        self._folder = Folder(options.directory)
        self._folder.open()
        self._port = _public_port(options.port)
        self._children: list[Child] = []
        self._filling: asyncio.Task[None] | None = None
        logging.basicConfig(filename=self._folder.logs / "nodes.log", level=logging.INFO)

    async def run(self) -> None:
        folder, description = self._folder, self._description
        programs = await install_programs()
        print("Starting Kubernetes…", flush=True)
        classes = {each.name: each.shared for each in description.storage_classes if each.allowed}
        hub = HubProcess(folder, self._port, self._options.config, classes)
        self._keep(await hub.start_proxy(programs))
        control_plane = ControlPlane(folder, programs, self._launch)
        api = await control_plane.start_api_server()
        self.parts.push_async_callback(api.close)
        logs = await serve_logs(folder)
        self.parts.push_async_callback(logs.cleanup)
        control_plane.write_kubeconfig(
            hub.kubeconfig, await install(api, description, logs.addresses[0][1])
        )

        runtime = await Runtime.detect(programs)
        tasks = BackgroundTasks()
        storage = Provisioner(api, folder.volumes, tasks, description.storage_classes)
        stub = self._options.stub_notebooks
        hami = Scheduler(api, description.hami)
        agent = Agent(Machine(api, folder, runtime, storage, description.images, stub), hami, tasks)
        self.parts.push_async_callback(agent.stop)
        await agent.start(has_hami=description.has_hami)
        server, extender = await serve_hami(
            api, hami, folder.kubelet_credentials, has_webhook=description.has_hami
        )
        self.parts.push_async_callback(server.cleanup)
        await control_plane.start_controllers(extender, description.hami)

        if description.monitoring.metrics_server:
            tasks.start(run_metrics_server(api, agent))
        if description.monitoring.prometheus:
            hub.use_prometheus(await self._start_prometheus(agent))
        print("Starting JupyterHub…", flush=True)

        def on_ready(url: str, password: str) -> None:
            self._greet(url, password, runtime, programs)
            if self._options.examples:
                self._filling = asyncio.create_task(self._add_examples(hub, url))

        if self._options.examples:
            hub.take_bookings()
            hub.report(examples="filling")
        await self._while_all_run(hub, on_ready)

    async def _add_examples(self, hub: HubProcess, url: str) -> None:
        print(flush=True)
        state = "failed"
        try:
            outcome = await add_examples(url, hub.admin_token, self._folder.examples)
            print(outcome.summary(), flush=True)
            state = "ready"
        except (OSError, SandboxError) as error:
            print(error, flush=True)
        finally:
            hub.report(examples=state)

    async def _start_prometheus(self, agent: Agent) -> str:
        programs = await install_programs(gpu_exporter.PROMETHEUS_PACKAGES)
        exporter = await gpu_exporter.serve_exporter(agent.pods)
        port = claim_port()
        self.parts.push_async_callback(exporter.cleanup)
        home = self._folder.control_plane
        exporter_port = exporter.addresses[0][1]
        await self._launch(
            "prometheus", gpu_exporter.prometheus_command(programs, home, port, exporter_port)
        )
        return f"http://{LOOPBACK}:{port}"

    async def _launch(self, name: str, command: list[str | Path]) -> Child:
        log = self._folder.logs / f"{name}.log"
        # etcd 3.4 refuses to run on Arm without this.
        env = {"ETCD_UNSUPPORTED_ARCH": "arm64"}
        return self._keep(await Child.start(name, command, log, self._folder.control_plane, env))

    def _keep(self, child: Child) -> Child:
        self._children.append(child)
        self.parts.push_async_callback(child.stop, 1)
        return child

    async def _while_all_run(self, hub: HubProcess, on_ready: Callable[[str, str], None]) -> None:
        exits = {asyncio.create_task(child.process.wait()): child for child in self._children}
        serving = asyncio.create_task(hub.keep_running(on_ready))
        try:
            await asyncio.wait([serving, *exits], return_when=asyncio.FIRST_COMPLETED)
            if serving.done():
                await serving
            raise next(child for exit, child in exits.items() if exit.done()).failure("stopped")
        finally:
            if self._filling:
                # First, so that it hears the hub's answer to a call that is under way.
                self._filling.cancel()
                await asyncio.wait([self._filling])
            for task in (serving, *exits):
                task.cancel()
            await asyncio.wait([serving])

    def _greet(self, url: str, password: str, runtime: Runtime, programs: Path) -> None:
        lines = [
            "",
            "The sandbox is ready.",
            "",
            f"  URL:       {url}",
            f"  Password:  {password}",
            "",
            'Sign in with any user name; "admin" is an administrator.',
            "Kubernetes and JupyterHub are real. The nodes and their GPUs are simulated.",
        ]
        if self._options.stub_notebooks:
            lines.append("Notebooks are stubs that only answer HTTP.")
        elif runtime.bubblewrap is None:
            lines.append(
                "bubblewrap is not permitted here, so a workspace is its notebook's home folder "
                "(~), not /home/jovyan, and other volumes are not mounted."
            )
        lines += [
            f"Look inside: {programs}/kubectl --kubeconfig {self._folder.kubeconfig} get labs -A",
            f"Labs, files and logs are kept in {self._folder.root}. Ctrl-C stops it.",
        ]
        print("\n".join(lines), flush=True)


def _public_port(asked: int | None) -> int:
    """The port asked for, or else the usual one if it is free, or else any free one."""
    try:
        return claim_port(DEFAULT_PORT if asked is None else asked)
    except OSError as error:
        if asked is None:
            return claim_port()
        raise SandboxError(
            f"Cannot listen on port {asked}: {error.strerror}. "
            "Stop what uses it, or choose another with --port."
        ) from error
