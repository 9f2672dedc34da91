// Castellan lets coding agents share one repository: by fading signals, claims and memory.
package main

import (
	"os"

	"castellan/internal/cli"
)

func main() { os.Exit(cli.Main(os.Args[1:], os.Stdin, os.Stdout, os.Stderr)) }
