"""The training loop."""

import logging
import math
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from time import monotonic
from typing import TYPE_CHECKING

import numpy as np
from threadpoolctl import threadpool_limits

from disc.data.batches import Batch, ShuffledReader, as_batch
from disc.io import Counts
from disc.model.history import History, Round, cell_budget
from disc.model.inference import BATCH_CELLS
from disc.model.planning import Plan
from disc.model.trained import TrainedModel
from disc.run.progress_bar import duration, progress
from disc.train.checkpoints import Checkpoints
from disc.train.features import fitted_compressor
from disc.train.starting_weights import scaled_sample, starting_weights, zero_weights

if TYPE_CHECKING:
    from disc.network.steps import Learner

logger = logging.getLogger(__name__)

_TIMED_STEPS = 8
_LONG_SECONDS = 2 * 3600


def train(counts: Counts, plan: Plan, checkpoints: Checkpoints) -> TrainedModel:
    """Train from the latest checkpoint, or from the start if there is none."""
    settings, statistics = plan.settings, plan.scaler.statistics
    with ExitStack() as stack:
        cells = plan.training_cells
        filled = counts if len(cells) == counts.shape[0] else stack.enter_context(counts.take(cells))
        learner = new_learner(filled, plan, blank=checkpoints.latest.exists())
        history = checkpoints.restore(learner.state)
        if history.steps:
            logger.info("Resuming after %s cells shown", f"{history.cells:,}")
        from disc.train.pipeline import stream_batches

        reader = ShuffledReader(filled, plan.scaler, settings.batch_size, settings.seed)
        batches = stack.enter_context(closing(stream_batches(reader, history.steps, settings.generator_workers)))
        _run_schedule(learner, batches, history, checkpoints, *cell_budget(settings, len(cells)))

        if history.best is not None:
            logger.info("Keeping the best round, at %s cells shown", f"{history.rounds[history.best].cells:,}")
            checkpoints.restore_best(learner.weights)
        weights = learner.arrays()
        if settings.schedule == "auto":
            weights |= fitted_compressor(_sampled_latents(filled, plan, learner), settings.compress_dimension)
    history.window.clear()
    genes, columns = counts.gene_names.tolist(), plan.scaler.columns
    return TrainedModel(settings, genes, columns, weights, statistics, counts.has_gene_names, history)


def new_learner(counts: Counts, plan: Plan, blank: bool = False) -> "Learner":
    """`blank` leaves the weights at zero, for a checkpoint to fill."""
    # Loading Keras and finding the principal axes each take seconds, so they run side by side.
    # With one thread for the axes, their rounding and signs do not depend on the number of cores.
    with threadpool_limits(1), ThreadPoolExecutor(1) as pool:
        weights = pool.submit(
            lambda: zero_weights(plan.settings, plan.n_genes) if blank else starting_weights(counts, plan)
        )
        from disc.network.hardware import tune
        from disc.network.model import build_network
        from disc.network.steps import Learner

    settings, tuning = plan.settings, tune(plan.settings, plan.n_genes)
    about = settings.schedule, plan.scaler.statistics.size_factor, tuning.training_dtype
    logger.info("Training with the %s schedule, size factor %g, products in %s", *about)
    if plan.pretrained_rows is not None:
        logger.info("Genes that start from the pretrained model: %d", np.count_nonzero(plan.pretrained_rows >= 0))
    return Learner(build_network(settings, plan.scaler.statistics.norm_max, weights.result(), tuning))


def _sampled_latents(counts: Counts, plan: Plan, learner: "Learner") -> np.ndarray:
    from disc.network.steps import compile_inference

    values, depth, _ = scaled_sample(counts, plan.scaler, np.random.default_rng([plan.settings.seed, 5]))
    infer = compile_inference(learner.network, ["joined_latents"])
    parts = (slice(start, start + BATCH_CELLS) for start in range(0, len(depth), BATCH_CELLS))
    return np.concatenate([infer(as_batch(values[part], depth[part], BATCH_CELLS))[0] for part in parts])[: len(depth)]


def _run_schedule(
    learner: "Learner",
    batches: Iterator[Batch],
    history: History,
    checkpoints: Checkpoints,
    fewest_cells: int,
    most_cells: int,
) -> None:
    settings = learner.settings
    step_ends: list[float] = []
    with progress("Training", fewest_cells, done=history.cells) as advance:
        while history.cells < most_cells and not history.has_converged(settings):
            batch = next(batches)
            losses = learner.step(batch)
            if not all(map(math.isfinite, losses.values())):
                raise FloatingPointError(
                    f"the loss is not finite at step {history.steps + 1:,}, so training has stopped; "
                    "check the learning rate, the loss weights and the size of the counts"
                )
            cells = int(np.count_nonzero(batch["share"]))
            if history.add_step(losses, cells, cells == len(batch["share"]), settings):
                _log_round(history.rounds[-1])
                if history.best == len(history.rounds) - 1:
                    checkpoints.save_best(learner.weights)
            checkpoints.save_if_due(learner.state, history)
            advance(cells)
            if len(step_ends) < _TIMED_STEPS:
                step_ends.append(monotonic())
                if len(step_ends) == _TIMED_STEPS:
                    steps_left = max(fewest_cells - history.cells, 0) / len(batch["share"])
                    _announce(float(np.median(np.diff(step_ends))) * steps_left, fewest_cells, most_cells)
    if history.round_steps:
        history.close_round(history.cells)
        _log_round(history.rounds[-1])


def _announce(seconds: float, fewest_cells: int, most_cells: int) -> None:
    from disc.network.backend import has_gpu

    bound = "" if fewest_cells == most_cells else "at least "
    message = f"Training shows {bound}{fewest_cells:,} cells, which takes {bound or 'about '}{duration(seconds)} here"
    if seconds > _LONG_SECONDS and not has_gpu():
        logger.warning("%s. A GPU, fewer genes or --max-cells (max_cells= in Python) would shorten it", message)
    else:
        logger.info(message)


def _log_round(round_: Round) -> None:
    spread = "" if round_.window_std is None else f", its deviation {round_.window_std:.5g}"
    losses = round_.losses
    logger.info(
        "After %s cells: loss %.5g, latent loss %.5g%s",
        f"{round_.cells:,}",
        losses["main"],
        losses["latent_change"],
        spread,
    )
    logger.debug("Terms: %s", ", ".join(f"{name} {value:.5g}" for name, value in sorted(losses.items())))
