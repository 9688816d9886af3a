"""Builds the frozen classes from format 1's names, also inside skops blobs."""

import io
import json
import zipfile
from typing import Any

from sklearn.pipeline import Pipeline

from unknot.persist import _schema, _trust
from unknot.persist._codec import Unpacker
from unknot.persist.format1 import _adapters, _classifiers, _columns, _committee, _features, _tables

# Each stored name, with the module and class that skops knew it by, and the class to build.
_CLASSES: dict[str, tuple[str, type]] = {
    "adapt.accuracy_estimate": ("adapt._accuracy_estimate.AccuracyEstimate", _adapters.Estimate),
    "adapt.auto": ("adapt._auto.AutoAdapter", _adapters.StoredAutoAdapter),
    "adapt.bbse": ("adapt._prior_correction.BBSE", _adapters.StoredBBSE),
    "adapt.beta_em": ("adapt._prior_correction.BetaEM", _adapters.StoredBetaEM),
    "adapt.beta_kmm": ("adapt._kernel_matching.BetaKMM", _adapters.StoredBetaKMM),
    "adapt.calibrated": ("adapt._calibration.Calibrated", _classifiers.StoredCalibrated),
    "adapt.calibration": ("adapt._calibration.Calibration", _classifiers.StoredCalibration),
    "adapt.committee": ("adapt._committee.Committee", _committee.Committee),
    "adapt.feature_shift": ("adapt._feature_shift.FeatureShiftModel", _committee.FeatureShiftModel),
    "adapt.features": ("adapt._features.Features", _features.Features),
    "adapt.jcpot": ("adapt._jcpot.JCPOT", _adapters.StoredJCPOT),
    "adapt.kernel_expansion": ("adapt._committee.KernelExpansion", _committee.KernelExpansion),
    "adapt.label_propagation": (
        "adapt._decoding.LabelPropagation",
        _classifiers.StoredLabelPropagation,
    ),
    "adapt.linear": ("adapt._classifiers.Linear", _classifiers.StoredLinear),
    "adapt.mda_causal": ("adapt._kernel_matching.MDACausal", _adapters.StoredMDACausal),
    "adapt.nearest_neighbour": (
        "adapt._decoding.NearestNeighbour",
        _classifiers.StoredNearestNeighbour,
    ),
    "adapt.opinion": ("adapt._feature_shift.Opinion", _committee.Opinion),
    "adapt.otda": ("adapt._otda.OTDA", _adapters.StoredOTDA),
    "adapt.pipeline": ("adapt._pipeline.AdaptationPipeline", _adapters.StoredAdaptationPipeline),
    "adapt.priced_propagation": ("adapt._otda._Priced", _classifiers.PricedPropagation),
    "adapt.scaling": ("adapt._classifiers.Scaling", _committee.Scaling),
    "adapt.shift": ("adapt._shift.Shift", _adapters.StoredShift),
    "adapt.trees": ("adapt._trees.Trees", _classifiers.StoredTrees),
    "adapt.view": ("adapt._views.View", _committee.View),
    "adapt.wrapped": ("adapt._classifiers.Wrapped", _classifiers.StoredWrapped),
    "deep.adapter": ("deep._adapter.DeepAdapter", _adapters.StoredNetwork),
    "io.feature": ("io._roles.Feature", _columns.StoredFeature),
    "io.schema": ("io._schema.Schema", _columns.StoredSchema),
    "io.table_model": ("io._table_model.TableModel", _tables.StoredTableModel),
}
_MOVED = {f"unknot.{old}": _trust.name_of(cls) for old, cls in _CLASSES.values()} | {
    "unknot.adapt._selection.SourceKFold": "unknot.adapt.SourceKFold",
    "unknot.adapt._selection.label_free_scorer": "unknot.adapt.label_free_scorer",
    "unknot.adapt._problem.Target": "unknot.adapt.Target",
}


class FirstFormat(Unpacker):
    def _build_object(self, node: dict[str, Any]) -> Any:
        name = node["class"]
        if name != "sklearn.pipeline" and name not in _CLASSES:
            raise ValueError(f"it holds a {name!r}, which this version of unknot does not know")
        cls = _CLASSES[name][1] if name in _CLASSES else Pipeline
        value = self._remember(node, object.__new__(cls))
        state = self.unpack(node["state"])
        if declared := _schema.declaration_of(cls):
            state = _schema.with_defaults(cls, state)
            # Format 1 also kept any attribute that a user had set.
            fields = _schema.fields_of(cls)
            _schema.check(declared, {key: state[key] for key in state if key in fields})
        _schema.set_state(value, state)
        return value

    def _build_foreign(self, blob: bytes) -> Any:
        renamed = io.BytesIO()
        with zipfile.ZipFile(io.BytesIO(blob)) as old, zipfile.ZipFile(renamed, "w") as new:
            for member in old.namelist():
                content = old.read(member)
                if member == "schema.json":
                    content = json.dumps(json.loads(content, object_hook=_moved)).encode()
                new.writestr(member, content)
        return super()._build_foreign(renamed.getvalue())

    def require_trust(self, names: list[str]) -> None:
        super().require_trust([name for name in names if name not in _MOVED.values()])


def _moved(node: dict[str, Any]) -> dict[str, Any]:
    if name := _MOVED.get(f"{node.get('__module__')}.{node.get('__class__')}"):
        node["__module__"], _, node["__class__"] = name.rpartition(".")
    return node
