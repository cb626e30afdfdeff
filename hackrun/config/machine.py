"""The `hardware` and `sandbox` groups: where training runs, and where model-written code does."""

from typing import Annotated, Literal

from hackrun.config.keys import Count, Positive, about
from hackrun.settings import Section


class HardwareConfig(Section):
    """The devices and processes that train."""

    device: Annotated[
        Literal["auto", "cpu", "gpu"], about("`cpu`, `gpu`, or `auto`, which takes the GPUs if there are any.")
    ] = "auto"
    strategy: Annotated[
        Literal["ddp", "fsdp", "deepspeed"], about("How the ranks share the model: `ddp`, `fsdp` or `deepspeed`.")
    ] = "ddp"
    processes: Annotated[Count | None, about("The number of ranks on this machine. If unset, one for each GPU.")] = None
    gpus: Annotated[list[int] | Count | None, about("How many GPUs to use, or a list of their indices.")] = None
    threads: Annotated[
        Count | None, about("The number of CPU threads for each rank. If unset, the ranks share the cores equally.")
    ] = None
    vllm: Annotated[
        Literal["colocate", "server"] | None,
        about("Generate with vLLM: `colocate` runs it on the training GPUs, and `server` uses one that you started."),
    ] = None
    accelerate_config: Annotated[
        str | None, about("An accelerate config file of your own, such as one for several nodes.")
    ] = None


class SandboxConfig(Section):
    """The limits on each execution of model-written code."""

    kind: Annotated[
        Literal["bubblewrap", "none"], about("`bubblewrap`, or `none`, which runs model-written code unprotected.")
    ] = "bubblewrap"
    timeout: Annotated[Positive, about("The seconds that one execution may take.")] = 5.0
    memory_mb: Annotated[Count, about("The address space, in MB, that each process of an execution may use.")] = 1024
    processes: Annotated[Count, about("The most processes and threads that an execution may have at a time.")] = 16
    output_kb: Annotated[Count, about("The most that an execution may print, in kB.")] = 1024
    scratch_mb: Annotated[Count, about("The most that an execution may write to files, in MB.")] = 64
    workers: Annotated[
        Count | None, about("The number of replies that are tested at a time. If unset, a rank's share of the cores.")
    ] = None
    read_only: Annotated[
        list[str], about("Folders that programs may read and import from, such as one that holds NumPy.")
    ] = []
