// Package presence lets the kubelet tell the cluster whether the agent is alive.
//
// The agent is a device plugin with one device, which no pod asks for. When its connection ends, however that comes
// about, the kubelet reports the device as unhealthy. The admission policy in deploy/chart/templates/presence.yaml
// then takes the node's offers out of that report.
package presence
