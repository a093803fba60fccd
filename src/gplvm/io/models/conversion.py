"""Between a fitted estimator and a `SavedModel`, which has saved names in place of classes and attributes."""

from typing import Any

from sklearn.base import BaseEstimator

from gplvm.io.models.catalogue import form_named, form_of
from gplvm.io.models.schema import Record, SavedModel, SavedRecord
from gplvm.io.models.shapes import ShapeChecker


def to_saved(model: Any) -> SavedModel:
    """Take a fitted estimator apart, as its saved form describes."""
    form = form_of(model)
    fitted = {}
    for entry in form.attributes:
        if entry.optional and entry.held_as not in vars(model):
            continue
        fitted[entry.name] = getattr(model, entry.held_as)
    fitted |= form.to_entries(model)

    records = {record.holder: record for record in form.records}
    return SavedModel(
        form.name,
        parameters=_take_apart(model.get_params(deep=False), records),
        fitted=_take_apart(fitted, records),
        output=getattr(model, "_sklearn_output_config", {}).get("transform"),
    )


def from_saved(saved: SavedModel) -> Any:
    """Check the shapes of a saved model, and build its estimator."""
    form = form_named(saved.name)
    records = {record.name: record for record in form.records}
    checker = ShapeChecker()
    parameters = _build(saved.parameters, records, checker)
    fitted = _build(saved.fitted, records, checker)
    checker.check(fitted, [*form.attributes, *form.entries])
    checker.check_indices()

    model = form.estimator(**parameters)
    for entry in form.attributes:
        if entry.name in fitted:
            setattr(model, entry.held_as, fitted[entry.name])
    form.from_entries(model, {entry.name: fitted.get(entry.name) for entry in form.entries})
    if saved.output:
        model.set_output(transform=saved.output)
    return model


def _take_apart(value: Any, records: dict[type, Record]) -> Any:
    """The same value, with a `SavedRecord` for each record in it, and a `SavedModel` for each estimator."""
    if type(value) in records:
        record = records[type(value)]
        fields = {entry.name: getattr(value, entry.held_as) for entry in record.fields}
        return SavedRecord(record.name, _take_apart(fields, records))
    match value:
        case BaseEstimator():
            return to_saved(value)
        case tuple():
            return tuple(_take_apart(item, records) for item in value)
        case dict():
            return {key: _take_apart(item, records) for key, item in value.items()}
    return value


def _build(value: Any, records: dict[str, Record], checker: ShapeChecker) -> Any:
    """The inverse of `_take_apart`. Each record is checked before its class sees it."""
    match value:
        case SavedRecord():
            record = records[value.name]
            fields = _build(value.fields, records, checker)
            checker.check(fields, record.fields)
            return record.holder(**{entry.held_as: fields.get(entry.name) for entry in record.fields})
        case SavedModel():
            return from_saved(value)
        case tuple():
            return tuple(_build(item, records, checker) for item in value)
        case dict():
            return {key: _build(item, records, checker) for key, item in value.items()}
    return value
