from midthought.cli import main

main(prog_name="midthought")
