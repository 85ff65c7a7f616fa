// Package config reads the agent's config file, in YAML or JSON.
package config
