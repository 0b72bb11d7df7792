-- A Docker daemon of the spec's own. It has namespaces to itself, where it can change neither the
-- machine's network and settings nor the state of another daemon.

local json = require "cordon.json"
local support = require "support"

local START = [[mount -t tmpfs none /run; mount -t tmpfs none /opt
  mount --bind -r /proc/sys /proc/sys; busybox ip link set lo up; exec dockerd "$@"]]

--- Points DOCKER_HOST at it, and gives the client of its own release. It knows the runtime `runsc`.
return function()
  support.need "apt-get"
  if not support.is_root then
    support.skip "a Docker daemon needs root"
  end
  local root, gvisor = support.deb "docker", support.deb "gvisor"
  local top = support.output({ "mktemp", "-d", "/tmp/cordon-docker.XXXXXX" }):gsub("\n", "")
  local group, address = top:match "[^/]+$", "unix://" .. top .. "/socket"
  support.defer(function()
    support.remove(top)
    support.output { "find", "/sys/fs/cgroup", "-maxdepth", "2", "-name", group, "-delete" }
  end)
  local configuration = json.encode {
    hosts = { address },
    pidfile = top .. "/pid",
    ["data-root"] = top .. "/data",
    ["exec-root"] = top .. "/exec",
    ["deprecated-key-path"] = top .. "/key",
    ["storage-driver"] = "vfs",
    ["cgroup-parent"] = group,
    bridge = "none",
    iptables = false,
    ["ip-forward"] = false,
    -- Old releases of gVisor take a new kernel's empty network namespace for the machine's.
    runtimes = {
      runsc = { path = gvisor .. "/usr/bin/runsc", runtimeArgs = { "--network=none" } },
    },
  }
  local file = support.write(top .. "/daemon.json", configuration)
  local path = ("%s/usr/sbin:%s/usr/bin:%s"):format(root, root, os.getenv "PATH")
  local daemon = support.start {
    argv = { "unshare", "--mount", "--net", "sh", "-ec", START, "sh", "--config-file", file },
    env = { PATH = path },
    timeout = 300,
  }
  support.defer(function()
    daemon:signal "TERM"
    daemon:wait()
  end)
  local client = root .. "/usr/bin/docker"
  support.setenv("DOCKER_HOST", address)
  support.wait_until(function()
    return support.run({ client, "ps" }).code == 0 or not daemon:running()
  end, "dockerd")
  if not daemon:running() then
    support.skip("dockerd does not run on this machine: " .. daemon:stderr():sub(-300))
  end
  return client
end
