"""What every result can do: become a frame, a plot, and a table in a notebook."""

from typing import TYPE_CHECKING, Any, ClassVar

from unknot.report._figures import CLASS_COLOURS, SOURCE, TARGET, shorten
from unknot.report._page import render

if TYPE_CHECKING:
    import polars as pl
    from matplotlib.axes import Axes


class Readable:
    _plotted: ClassVar[tuple[str, ...]] = ("value", "source")

    def _table(self) -> dict[str, Any]:
        """The frame's columns. The first names the rows."""
        raise NotImplementedError

    def to_frame(self) -> "pl.DataFrame":
        """The figures as a Polars data frame. Its ``to_pandas`` gives a pandas one."""
        import polars as pl

        return pl.DataFrame(self._table(), strict=False).fill_nan(None)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the figures and their ranges on the Matplotlib axes ``ax``, or on new ones."""
        from matplotlib import pyplot

        frame = self.to_frame()
        names, at = frame.to_series(), range(len(frame))
        if ax is None:
            _, ax = pyplot.subplots(figsize=(6, 1.2 + 0.3 * len(frame)), layout="constrained")
        if "low" in frame.columns:
            ax.hlines(at, frame["low"], frame["high"], color=TARGET, lw=5, alpha=0.35)
        for column, colour in zip(self._plotted, (TARGET, SOURCE, CLASS_COLOURS[2]), strict=False):
            if frame[column].count():
                ax.plot(frame[column].to_numpy(), at, "o", color=colour, label=column)
        ax.set_yticks(at, [shorten(str(name), 28) for name in names], parse_math=False)
        ax.set(ylabel=names.name, ylim=(max(len(frame), 1) - 0.5, -0.5))
        ax.set_xlim(left=min(0, ax.dataLim.x0 * 1.05) if len(frame) else 0)
        if len(ax.lines) > 1:
            ax.legend()
        return ax

    def _repr_html_(self) -> str:
        return render("frame.html", caption=str(self).partition("\n")[0], frame=self.to_frame())
