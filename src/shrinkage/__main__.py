from shrinkage.cli import app

app(prog_name="shrinkage")
