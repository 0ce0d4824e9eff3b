package config

import (
	"errors"
	"fmt"
	"os"
	"regexp"
)

// variable matches the escape "$${", a whole ${NAME}, or else a "${" gone wrong.
var variable = regexp.MustCompile(`\$\$\{|\$\{(?:[A-Za-z_][A-Za-z0-9_]*\})?`)

// expand replaces each ${NAME} by its content, which is not expanded again.
func expand(text string) (_ string, err error) {
	text = variable.ReplaceAllStringFunc(text, func(match string) string {
		switch match {
		case "$${":
			return "${"
		case "${":
			err = errors.New("has a ${ that does not start a ${NAME}; write $${ for a literal ${")
			return ""
		}
		name := match[len("${") : len(match)-len("}")]
		content, set := os.LookupEnv(name)
		if !set {
			err = fmt.Errorf("the environment variable %s is not set", name)
		} else if content == "" {
			// An empty one is nearly always a secret that failed to load.
			err = fmt.Errorf("the environment variable %s is empty", name)
		}
		return content
	})
	return text, err
}
