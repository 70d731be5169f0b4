from tenuto.cli import main

main(prog_name="tenuto")
