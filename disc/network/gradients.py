"""The loss of `reference.py` and its gradients, reordered for the cache. It adds no mathematics of its own.

The method stops the gradient at the latent vectors, so given those, genes are independent. The model's forward pass
therefore runs first. Then each block of genes is taken through the noisy path, its losses and its backward pass at
once, while it is in the cache. The two ways from the genes to the encoder, by L_LR and by the reconstruction, cross the
blocks' border as gradients ("pulls"). Each part is differentiated for its listed inputs; all else is a constant to it.
"""

from collections.abc import Mapping
from functools import partial
from typing import Any, NamedTuple

import keras
from keras import ops

from disc.network import genes, losses
from disc.network.backend import Tensor, Tensors, value_and_gradient, vjp
from disc.network.blocks import map_blocks
from disc.network.layers import Compressor
from disc.network.noise import Noise
from disc.network.products import encode, project
from disc.network.slots import AllCells, SeenCells, handovers


class Evaluation(NamedTuple):
    losses: Tensors  # the nine weighted terms, `main`, `compressor` and the unweighted `latent_change`
    gradients: Tensors  # of the main loss, by weight name
    gradient_norm: Tensor
    compressor_gradients: Tensors
    outputs: Tensors  # each (M, 1, N), or one such for each step; the compiler drops those that a caller does not use
    projections: list[Tensor]  # (M, U, N) for each step


def evaluate(network: keras.Model, batch: Mapping[str, Tensor], noise: Noise) -> Evaluation:
    """`batch` holds `values` (N, M), `depth` (N,) and `share` (N,)."""
    return _Pass(network, batch, noise).evaluate()


class _Pass:
    def __init__(self, network: keras.Model, batch: Mapping[str, Tensor], noise: Noise) -> None:
        self.network, self.noise = network, noise
        predictor = network.get_layer("predictor")
        self.settings, self.tuning = predictor.settings, predictor.tuning
        self.dtype = self.tuning.training_dtype
        self.gene_weights = predictor.values()
        self.encoder = network.get_layer("encoder").values()["kernel_encoder"]

        self.cells = losses.Cells(batch["share"], batch["depth"])
        self.observed = ops.transpose(batch["values"])
        self.forward = network({name: batch[name] for name in ("values", "depth")}, training=True)
        self.latents = ops.concatenate(self.forward["latents"][:-1])  # (T N, S)
        # r scales a whole cell, so it can be applied after the encoder.
        scaled = noise.input_scale[:, None] * self.forward["encoded"]
        self.noisy_latents = ops.cast(self._dropout_latents(self.encoder, scaled, noise.keep_predictor), self.dtype)

    def evaluate(self) -> Evaluation:
        encoder_terms, (encoder_gradient, pull_on_predictions), latent_change = value_and_gradient(
            self._encoder_terms, (self.encoder, self.forward["predictions"])
        )
        reconstructed, pull_back_to_encoder, _ = vjp(self._reconstructor_projection, self.encoder)
        blocks = self._over_gene_blocks(
            weights=self.gene_weights,
            observed=self.observed[:, None],
            norm_max=self.network.get_layer("imputer").values()["norm_max"],
            projections=self.forward["projections"],
            decoder_projection=self._decoder_projection(self.encoder, self.latents),
            reconstructor_projection=reconstructed,
            pull_on_predictions=[pull[:, None] for pull in pull_on_predictions],
        )
        encoder_gradient += pull_back_to_encoder(blocks["pull_on_reconstructor"])

        terms = {name: ops.sum(per_gene) for name, per_gene in blocks["terms"].items()}
        for name, term in encoder_terms.items():
            terms[name] = terms.get(name, 0.0) + term
        compressor_loss, compressor_gradients, _ = value_and_gradient(
            partial(self._compressor_loss, blocks["outputs"]), self.network.get_layer("compressor").values()
        )
        gradients = blocks["gradients"] | {"kernel_encoder": encoder_gradient}
        squares = [ops.sum(ops.square(gradient)) for name, gradient in gradients.items() if name != "kernel_0"]
        return Evaluation(
            terms | {"main": sum(terms.values()), "compressor": compressor_loss, "latent_change": latent_change},
            gradients,
            ops.sqrt(ops.sum(blocks["squared_norm_0"]) + sum(squares)),
            compressor_gradients,
            blocks["outputs"],
            self.forward["projections"],
        )

    def _fills(self, predictions: Tensor) -> Tensor:
        return self.network.get_layer("filter")(predictions, self.observed)

    def _dropout_latents(self, encoder: Tensor, encoded: Tensor, keep: Tensor) -> Tensor:
        """Each step's latent vectors (T, N, S) when dropout thins the predictions that it is fed."""
        steps = [encoded]
        for step, prediction in enumerate(self.forward["predictions"][:-1]):
            thinned = ops.where(keep[step], prediction / self.settings.dropout_rate, 0.0)
            steps.append(encoded + encode(encoder, self._fills(thinned), self.dtype))
        return ops.tanh(ops.stack(steps))

    def _decoder_projection(self, encoder: Tensor, latents: Tensor) -> Tensor:
        """Latent vectors of all steps -> (M, 1, T N)."""
        return project(encoder, ops.reshape(latents, (-1, latents.shape[-1])), self.dtype)[:, None]

    def _by_step(self, columns: Tensor) -> genes.Steps:
        return ops.split(columns, self.settings.repeat, axis=2)

    def _decode(self, weights: Tensors, projection: Tensor) -> genes.Steps:
        return self._by_step(genes.decode(weights, projection, self.settings.output_scale_factor))

    def _reconstructor_projection(self, encoder: Tensor) -> tuple[Tensor, None]:
        encoded = encode(encoder, self.observed, self.dtype, known=self.forward["encoded"])
        latents = self._dropout_latents(encoder, encoded, self.noise.keep_reconstructor)
        return self._decoder_projection(encoder, latents), None

    def _encoder_terms(self, inputs: tuple[Tensor, list[Tensor]]) -> tuple[Tensors, Tensor]:
        """The terms that sum over genes before squaring, and so cannot be taken a block at a time."""
        encoder, predictions = inputs
        steps = zip(predictions, self.forward["encoded_fills"], strict=True)
        change = losses.latent_change(self.cells, [encode(encoder, self._fills(y), self.dtype, q) for y, q in steps])
        terms = {
            "latent": self.settings.beta_4 * change,
            "connection": losses.connection(self.settings, encoder, axis=0),
        }
        return terms, change

    def _over_gene_blocks(self, **inputs: Any) -> dict[str, Any]:
        n_genes, n_cells = self.observed.shape
        block_genes = self.tuning.block_genes
        slots = [size for size in self.tuning.slots if size < n_cells and n_genes > block_genes]
        ways = [partial(self._evaluate_block, size) for size in (None, *slots)]
        return map_blocks(ways, inputs, block_genes, handovers(self.observed > 0, block_genes, slots) if slots else ())

    def _evaluate_block(self, n_slots: int | None, block: dict[str, Any]) -> dict[str, Any]:
        picker = AllCells() if n_slots is None else SeenCells(block["observed"] > 0, n_slots)
        terms, (gradients, pull_on_reconstructor), outputs = value_and_gradient(
            partial(self._block_terms, picker, block), (block["weights"], block["reconstructor_projection"])
        )
        del terms["pull"]
        return {
            "terms": terms,
            "gradients": gradients,
            "squared_norm_0": ops.sum(ops.square(gradients["kernel_0"]), axis=(1, 2)),  # while it is in the cache
            "pull_on_reconstructor": pull_on_reconstructor,
            "outputs": outputs,
        }

    def _block_terms(
        self, picker: AllCells | SeenCells, block: dict[str, Any], inputs: tuple[Tensors, Tensor]
    ) -> tuple[Tensors, Tensors]:
        weights, reconstructor_projection = inputs
        settings, scale, observed = self.settings, self.settings.output_scale_factor, block["observed"]

        kept = ops.concatenate(block["projections"], axis=2)
        projection = genes.first_projection(weights, self.latents, self.dtype, known=kept)
        all_predictions, gate, scores = genes.predict_and_score(weights, projection, scale)
        predictions, attention = self._by_step(all_predictions), genes.attend(self._by_step(scores))
        blended = genes.blend(attention, predictions)
        reconstruction = genes.blend(attention, self._decode(weights, reconstructor_projection))

        noisy_projection = genes.first_projection(weights, picker.pick_latents(self.noisy_latents), self.dtype)
        _, noisy_hidden = genes.hidden_layers(weights, noisy_projection)
        noisy = self._by_step(genes.predict(weights, noisy_hidden, picker.pick(gate), scale))
        noisy_attention = genes.attend(self._by_step(picker.pick(scores)))

        terms = losses.gene_penalties(settings, weights) | losses.clean_terms(
            settings,
            self.cells,
            observed=observed,
            norm_max=block["norm_max"],
            predictions=predictions,
            decoded=self._decode(weights, block["decoder_projection"]),
            blended=blended,
            reconstruction=reconstruction,
        )
        terms["imputation"] = losses.imputation(
            settings,
            genes.blend(noisy_attention, noisy),
            target=picker.pick(observed * self.noise.target_scale),
            share=picker.pick(ops.where(observed > 0, self.cells.share, 0.0)),
        )
        # Not a loss: its gradient is the latent term's, which reaches the genes through their predictions.
        terms["pull"] = genes.blend(block["pull_on_predictions"], predictions)
        outputs = {"attention": attention, "blended": blended, "reconstruction": reconstruction}
        return terms, outputs | {
            "prediction": predictions,
            "noisy_prediction": [picker.put_back(step) for step in noisy],
        }

    def _compressor_loss(self, outputs: Tensors, weights: Tensors) -> tuple[Tensor, None]:
        latents = self.forward["joined_latents"]
        expanded = Compressor.expand(weights, Compressor.compress(weights, latents))
        steps = ops.stack(ops.split(expanded, self.settings.repeat + 1, axis=1)[:-1])
        decoded = self._decode(self.gene_weights, self._decoder_projection(self.encoder, steps))
        errors = genes.blend(outputs["attention"], decoded) - outputs["blended"], expanded - latents
        return losses.compressor(self.settings, self.cells, weights["kernel_compressor"], *errors), None
