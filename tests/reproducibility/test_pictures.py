"""Every figure is drawn with all the methods that can meet in it, and its text is measured."""

from itertools import combinations

import h5py
import numpy as np
import pandas as pd
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.path import Path
from matplotlib.transforms import Affine2D

from reproducibility.analyses.claims import DISC_PEERS
from reproducibility.datasets import load_dataset
from reproducibility.engine import plots
from reproducibility.engine.inputs import FEATURES, VALUES, Imputation
from reproducibility.engine.pictures import lay_out
from reproducibility.engine.scores import published_rows
from reproducibility.engine.study import PAPER, QUICK, Study
from reproducibility.figures import all_figures, disc_1, disc_7
from reproducibility.methods import METHODS
from reproducibility.preprocessing.embedding import principal_components
from reproducibility.preprocessing.expression import log_normalise

ALL_METHODS = ["DISC", *DISC_PEERS, "SAVER", *METHODS]


class SmoothingStudy(Study):
    """Each method but the input adds the genes' means, in the form of DISC's result."""

    def impute_all(self, inputs, settings=None, methods=None):
        return {name: [self._result(name, given) for given in inputs] for name in methods or self.methods}

    def _result(self, name, given):
        if name == "observed":
            return Imputation(given)
        counts, path = given.data.X.toarray(), self.out_dir / f"{given.file_stem}.h5"
        with h5py.File(path, "w") as file:
            file[VALUES] = (counts + counts.mean(axis=0) / 4)[:, given.imputed]
            file[FEATURES] = principal_components(log_normalise(counts), 5)
        return Imputation(given, path, 60.0, 1.5)


def crowded_table(figure, folder):
    """The rows of one method under every name, with the published numbers."""
    own, name = figure.paper.lower(), figure.quick[0]
    methods = [method for method in ("observed", own) if figure.methods is None or method in figure.methods]
    table = figure.compute(SmoothingStudy(folder, methods, QUICK), load_dataset(name, folder)).frame(name)
    others = [other for other in ALL_METHODS if other != own and (figure.methods is None or other in figure.methods)]
    copies = [table[table["method"] == own].assign(method=other) for other in others]
    published = published_rows(figure, PAPER, figure.datasets[-1])
    return pd.concat([part for part in (table, *copies, published) if len(part)])


def outline(text):
    """Slanted labels stand closer than their upright boxes would allow."""
    box, angle = text.get_window_extent(), text.get_rotation()
    text.set_rotation(0)
    width, height = text.get_window_extent().size - 1
    text.set_rotation(angle)
    placed = Affine2D().translate(-0.5, -0.5).scale(width, height).rotate_deg(angle)
    return Path.unit_rectangle().transformed(placed.translate(*box.get_points().mean(axis=0)))


def drawn_texts(picture, monkeypatch):
    from matplotlib.text import Text

    texts, draw = [], Text.draw
    with monkeypatch.context() as patch:
        patch.setattr(Text, "draw", lambda text, renderer: (texts.append(text), draw(text, renderer)))
        FigureCanvasAgg(picture).draw()
    return [text for text in dict.fromkeys(texts) if text.get_visible() and text.get_text().strip()]


@pytest.mark.slow
@pytest.mark.parametrize("figure", all_figures(), ids=lambda figure: figure.name)
def test_no_text_overlaps_and_no_panel_is_empty(figure, tmp_path, monkeypatch):
    for module, embedding in ((disc_1, "tsne"), (disc_7, "umap")):
        monkeypatch.setattr(module, embedding, lambda coordinates: coordinates[:, :2])
    table = crowded_table(figure, tmp_path)
    with plots.paper_style():
        picture = lay_out({"heading": table}, figure.draw, figure.size, figure.caption)
        outlines = {text: outline(text) for text in drawn_texts(picture, monkeypatch)}
    overlaps = [(a, b) for a, b in combinations(outlines, 2) if outlines[a].intersects_path(outlines[b])]
    assert [(a.get_text(), b.get_text()) for a, b in overlaps] == []
    page = picture.bbox.padded(1)
    assert [text.get_text() for text, path in outlines.items() if page.count_contains(path.vertices) < 5] == []
    assert all(axes.has_data() for axes in picture.axes)


def test_each_method_has_a_look_of_its_own():
    names = ["observed", "full depth", *ALL_METHODS, "disc features", "DISC features"]
    assert len({plots.colour(name) for name in names}) == len(names)
    assert "D" not in {plots.look(name)["marker"] for name in names}
    assert plots.look("viper") == plots.look("VIPER")


@pytest.mark.parametrize(("count", "lines"), [(1, 1), (9, 1), (10, 2), (19, 3)])
def test_wrapped_panels_leave_no_spare_ones(count, lines):
    from matplotlib.figure import Figure

    figure = Figure()
    line = plots.wrapped(figure.subfigures(), count, sharex=True)
    assert len(line) == len(figure.axes) == count
    assert len(np.unique([axes.get_position().y0 for axes in line])) == lines
