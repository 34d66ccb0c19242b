import click

from edgekit.errors import needs_extra


@click.command()
def demo() -> None:
    """Export a model, run simulated footage through it, and print what an MQTT subscriber receives."""
    with needs_extra("export"):
        from edgekit.demo.parlour import run_demo

    run_demo(click.echo)
