"""`runvitals test-alert`: send a sample to each receiver."""

from typing import Annotated

import typer

from monitor.cli.options import ConfigOption, SlackOption, WebhookOption
from monitor.errors import UserError


def send_test_alert(
    config: ConfigOption = None,
    slack: SlackOption = None,
    webhook: WebhookOption = None,
    receiver: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Only this receiver. May be repeated.")
    ] = None,
    resolve: Annotated[
        bool, typer.Option("--resolve", help="Resolve the test alert that was sent earlier.")
    ] = False,
) -> None:
    """Send a test alert to every receiver, and report whether each accepted it."""
    from concurrent.futures import ThreadPoolExecutor

    from monitor.notify.sample import send_sample
    from monitor.settings.config import load_config

    settings = load_config(config, {"slack": slack, "webhook": webhook})
    known = {each.name: each for each in settings.receivers}
    if not known:
        raise UserError(
            "there is no receiver: set RUNVITALS_SLACK or RUNVITALS_WEBHOOK, or give --config"
        )
    if unknown := [name for name in receiver or () if name not in known]:
        raise UserError(f"no receiver is named {unknown[0]}; there are: {', '.join(known)}")
    chosen = [each for name, each in known.items() if not receiver or name in receiver]
    labels, link = {"instance": settings.instance} | settings.labels, settings.external_url
    with ThreadPoolExecutor(len(chosen)) as pool:
        failures = list(pool.map(lambda each: send_sample(each, labels, link, resolve), chosen))
    for each, failure in zip(chosen, failures, strict=True):
        print(f"{each.name} ({each.type}): {f'failed: {failure}' if failure else 'sent'}")
        if each.alerts_only and not (failure or resolve):
            print("  It stays open there: end it with the same command and --resolve.")
    raise typer.Exit(any(failures))
