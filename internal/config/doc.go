// Package config reads the agent's config file, in YAML or JSON, and follows its changes. It also
// reads the config.json of Hyperpilot's be-controller.
package config
