// Sekali makes calls that must happen once. Run "sekali --help" for its commands.
package main

import "github.com/sekali-go/sekali/cmd/cli"

func main() { cli.Main(cli.Program{}) }
