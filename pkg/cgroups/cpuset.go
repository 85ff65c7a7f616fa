package cgroups

import "k8s.io/utils/cpuset"

// CPUs reads the CPUs that the group may run on. It fails without the cpuset controller.
func (g *Group) CPUs() (cpuset.CPUSet, error) {
	name := "cpuset.effective_cpus"
	if g.tree.Version == V2 {
		name = "cpuset.cpus.effective"
	}
	return parsed(g, CPUSet, name, func(text []byte) (cpuset.CPUSet, error) {
		if string(text) != g.cpusText {
			cpus, err := cpuset.Parse(string(text))
			if err != nil {
				return cpus, err
			}
			g.cpusText, g.cpus = string(text), cpus
		}
		if g.journal != nil {
			g.memory.cpuList = g.cpusText
		}
		return g.cpus, nil
	})
}

// LastCPUs returns what [Group.CPUs] last read, such as "0-3,8", if a [Journal] follows the group
// and has noted no write since. Otherwise it returns "". The CPUs can change without a write.
func (g *Group) LastCPUs() string { return g.memory.cpuList }
