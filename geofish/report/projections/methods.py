"""The rows of the ODMAP outline on projections and their uncertainty."""

from geofish.report.odmap import PREDICTION, Row, names, sentences
from geofish.report.study import Study, amount
from geofish.validation.conformal import USUAL_LEVEL


def projection_rows(study: Study) -> list[Row]:
    projection = study.projection
    reached = (
        f"{name}: {names(f'{variable} ({how})' for variable, how in own.reached.items())}."
        for name, own in study.scenarios.items()
    )
    ensembles = (f"{name}: {names(members)}." for name, members in projection.ensembles.items())
    return [
        Row(PREDICTION, "Variables changed", sentences(*reached)),
        Row(PREDICTION, "Climate models", sentences(*ensembles)),
        Row(PREDICTION, "Post-processing", _indicators(study) if projection.indicators else ""),
        Row(PREDICTION, "Uncertainty", _uncertainty(study)),
    ]


def _indicators(study: Study) -> str:
    return (
        f"A cell is suitable from {amount(study.projection.threshold, study.unit)} up. The centre "
        "of gravity, the edges and the zones' shares weigh each cell by its area times its "
        "prediction, and each step by its length. A scenario is compared with "
        f"{study.reference} on the cells that both have."
    )


def _uncertainty(study: Study) -> str:
    parts, replicates = [], study.projection.replicates
    if "interval_width" in study.maps:
        parts.append(
            f"The {USUAL_LEVEL:.0%} intervals for single records are split conformal, from the "
            f"signed errors of {len(study.model.errors):,} predictions in validation, in bands of "
            "the prediction."
        )
    if replicates:
        parts.append(
            f"The selected model was fitted again {len(replicates)} times, with its features and "
            f"settings, to the training records' {replicates[0].training['resampled']} drawn with "
            "replacement. An indicator's interval comes from its standard deviation among those, "
            "and allows for a bias of the model as large as that. It leaves out a larger bias, "
            "the choice of model, and the errors of the ocean data and of the scenario."
        )
    return sentences(*parts) or "The maps have no measure of their own; see the held-out errors."
