"""The command line, a module per command. Each imports the library only when it runs, so that --help is quick."""
