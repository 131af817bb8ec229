"""One module a command or group; each has a Typer `app`."""
