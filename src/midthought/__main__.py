from midthought.cli import main

main()
