"""Creating an experiment and changing it."""

from urllib.parse import unquote

from fastapi import Response

from twodoors.dashboard import settings_form
from twodoors.dashboard.access import page
from twodoors.dashboard.controls import control_of
from twodoors.dashboard.forms import Form
from twodoors.dashboard.settings_form import SettingsForm
from twodoors.dashboard.visit import Visit, redirect
from twodoors.domain.experiments import ArmPatch, Options
from twodoors.domain.runs import Run
from twodoors.errors import InvalidError, TwodoorsError

_ARM_CONTROLS = (control_of(ArmPatch, "payload", kind="json"), control_of(ArmPatch, "retired"))
_NEEDS_NEW_RUN = (
    "This run has decisions, and that change would mix numbers that mean different things. "
    "Choose “Save as a new run”: this run stays readable."
)


@page("GET", "/new")
async def new(visit: Visit) -> Response:
    return _settings(visit, None, SettingsForm.showing(Options()))


@page("POST", "/new")
async def create(visit: Visit) -> Response:
    form = SettingsForm(visit.form)
    try:
        run = await visit.engine.experiments.create(form.spec(), visit.actor)
    except TwodoorsError as error:
        if error.code == "experiment_exists":
            form.errors["key"] = "Another experiment has this key. Pick a new one."
        return _settings(visit, None, form, error)
    return redirect(visit.link_to(run))


@page("GET", "/dashboard/{key}/edit")
async def edit(visit: Visit) -> Response:
    run = await visit.current_run()
    return _settings(visit, run, SettingsForm.showing(run.spec))


@page("POST", "/dashboard/{key}/edit")
async def save(visit: Visit) -> Response:
    run, form, experiments = await visit.current_run(), SettingsForm(visit.form), visit.engine.experiments
    apply = experiments.reset if "new_run" in visit.form else experiments.update
    try:
        run = await apply(run.spec.key, form.patch(run.spec), visit.actor)
    except TwodoorsError as error:
        if error.code == "needs_new_run":
            form.errors[""] = _NEEDS_NEW_RUN
        return _settings(visit, run, form, error)
    return redirect(visit.link_to(run))


@page("GET", "/dashboard/{key}/arm")
async def edit_arm(visit: Visit) -> Response:
    run = await visit.current_run()
    arm = run.spec.arms[run.arm(visit.query.get("arm", ""))]
    payload, retired = _ARM_CONTROLS
    return _arm(visit, run, Form(payload.shown(arm.payload) | retired.shown(arm.retired)))


@page("POST", "/dashboard/{key}/arm")
async def save_arm(visit: Visit) -> Response:
    run, form = await visit.current_run(), Form(visit.form)
    try:
        change = form.validated(ArmPatch, form.read(_ARM_CONTROLS))
        await visit.engine.experiments.update_arm(
            run.spec.key, visit.query.get("arm", ""), change, visit.actor
        )
    except TwodoorsError as error:
        return _arm(visit, run, form, error)
    return redirect(visit.link_to(run))


@page("POST", "/dashboard/{key}/pause")
async def pause(visit: Visit) -> Response:
    return redirect(visit.link_to(await visit.engine.experiments.pause(visit.experiment, visit.actor)))


@page("POST", "/dashboard/{key}/resume")
async def resume(visit: Visit) -> Response:
    return redirect(visit.link_to(await visit.engine.experiments.resume(visit.experiment, visit.actor)))


@page("GET", "/dashboard/{key}/conclude")
async def choose_winner(visit: Visit) -> Response:
    return await _conclusion(visit)


@page("POST", "/dashboard/{key}/conclude")
async def conclude(visit: Visit) -> Response:
    try:
        # Quoted, because a browser rewrites the line breaks in whatever it sends.
        winner = unquote(visit.form.get("winner", ""))
        if not winner:
            raise InvalidError("no_winner", "Choose the arm that everyone is to be served.")
        run = await visit.engine.experiments.conclude(visit.experiment, winner, visit.actor)
    except TwodoorsError as error:
        return await _conclusion(visit, error)
    return redirect(visit.link_to(run))


@page("POST", "/dashboard/{key}/delete")
async def delete(visit: Visit) -> Response:
    run = await visit.current_run()
    if visit.form.get("confirm", "").strip() != run.spec.key:
        form = SettingsForm.showing(run.spec)
        form.errors["confirm"] = "Type the experiment's key exactly to delete it."
        return visit.render("settings.html", 422, run=run, form=form, error=None, controls=settings_form)
    await visit.engine.experiments.delete(run.spec.key, run.spec.key, visit.actor)
    return redirect(visit.link())


def _settings(visit: Visit, run: Run | None, form: Form, error: TwodoorsError | None = None) -> Response:
    status = error.status if error else 200
    return visit.render("settings.html", status, run=run, form=form, error=error, controls=settings_form)


def _arm(visit: Visit, run: Run, form: Form, error: TwodoorsError | None = None) -> Response:
    status = error.status if error else 200
    return visit.render("arm.html", status, run=run, form=form, error=error, controls=_ARM_CONTROLS)


async def _conclusion(visit: Visit, error: TwodoorsError | None = None) -> Response:
    report = await visit.engine.reports.stats(visit.experiment)
    status = error.status if error else 200
    return visit.render("conclude.html", status, run=report.run, verdict=report.analysis.verdict, error=error)
