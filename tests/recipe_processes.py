"""Runs a full-size recipe as several processes that can be killed. They are forked from one that imports torch once."""

import multiprocessing
import os
import signal
import socket
from multiprocessing.connection import wait

import torch
from accelerate import DistributedType

from roadcast.api import geniedrive_video, recipes
from roadcast.training import trainer
from roadcast.training.full_size import run

COMMANDS = {
    "genscene": recipes.train_genscene,
    "drivedreamer2": recipes.train_drivedreamer2,
    "geniedrive-video": geniedrive_video.train_geniedrive_video,
}


def train_together(name, out, options, killed_at_step=None, processes=2):
    """Returns their exit codes."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(
        [__name__, "roadcast.training.full_size.genscene", "torch.utils.tensorboard", "peft"]
    )
    with socket.create_server(("127.0.0.1", 0)) as probe:
        place = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(probe.getsockname()[1]), "WORLD_SIZE": str(processes)}
    workers = [
        context.Process(target=_work, args=(name, out, options, killed_at_step, place, rank), daemon=True)
        for rank in range(processes)
    ]
    for worker in workers:
        worker.start()
    wait([worker.sentinel for worker in workers], 900)
    for worker in workers:
        worker.join(60)
        worker.kill()
    return [worker.exitcode for worker in workers]


def _work(name, out, options, killed_at_step, place, rank):
    os.environ.update(place, RANK=str(rank), LOCAL_RANK=str(rank), OMP_NUM_THREADS="1")
    torch.set_num_threads(1)
    rate_at = trainer.Schedule.rate_at

    def rate_or_die(schedule, step):
        if step + 1 == killed_at_step:
            torch.distributed.barrier()
            os.kill(os.getpid(), signal.SIGKILL)
        return rate_at(schedule, step)

    trainer.Schedule.rate_at = rate_or_die
    if options.get("shard"):
        run.make_accelerator = _sharding_on_cpus
    COMMANDS[name](out, **options, device="cpu")


def _sharding_on_cpus(device, _):
    """Accelerate offers FSDP only on GPUs, but its code and torch's run over gloo too."""
    accelerator = trainer.make_accelerator(device)
    accelerator.state.distributed_type = DistributedType.FSDP
    accelerator.state.fsdp_plugin = trainer.sharding(accelerator.mixed_precision == "bf16")
    return accelerator
