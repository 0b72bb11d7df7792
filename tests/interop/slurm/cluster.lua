-- A Slurm cluster of one node, on loopback, with its own key, ports and state.

local runtime = require "cordon.core.runtime"
local support = require "support"

local CONFIGURATION = [[
ClusterName=spec
SlurmctldHost=localhost(127.0.0.1)
SlurmctldPort=$controller_port
SlurmdPort=$node_port
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser=$user
SlurmdUser=$user
AuthInfo=socket=$home/munge.socket
PluginDir=$plugins
StateSaveLocation=$home/state
SlurmdSpoolDir=$home/spool
SlurmctldPidFile=$home/slurmctld.pid
SlurmdPidFile=$home/slurmd.pid
MailProg=/bin/true
MpiDefault=none
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_min_interval=0,sched_interval=1
SlurmdParameters=config_overrides
NodeName=localhost NodeAddr=127.0.0.1 CPUs=4
PartitionName=all Nodes=ALL Default=YES State=UP
]]

-- The daemons listen on the address of the host's name, and have no setting for another.
local NAMED_LOCALHOST = [[
#include <stdio.h>
int gethostname(char *name, size_t size) {
    snprintf(name, size, "localhost");
    return 0;
}
]]

local function assert_on_loopback(port)
  local address = support.read("/proc/net/tcp"):match(("(%%x+):%04X 0+:0+ 0A"):format(port))
  assert(address == "0100007F", ("port %d listens on %s"):format(port, address))
end

-- Some releases leave the plain name to a script of the package's, which has not run.
local function program(root, name)
  local path = root .. "/usr/sbin/" .. name
  return support.exists(path) and path or path .. "-wlm"
end

local function start_daemon(argv, env)
  local daemon = support.start { argv = argv, env = env, timeout = 300 }
  support.defer(function()
    daemon:signal "TERM"
    daemon:wait()
  end)
end

--- Gives the variables under which Slurm's commands use the cluster, and a function that runs one.
return function()
  support.need "apt-get"
  local root, home = support.deb "slurm", support.tree { state = {}, spool = {} }
  local plugins =
    support.output({ "find", root, "-type", "d", "-name", "slurm-wlm", "-path", "*/lib/*" })
  plugins = plugins:match "[^\n]+"
  local values =
    { home = home, plugins = plugins, user = support.output({ "id", "-un" }):match "%S+" }
  values.controller_port, values.node_port = support.free_port(), support.free_port()
  local env = {
    SLURM_CONF = support.write(home .. "/slurm.conf", (CONFIGURATION:gsub("%$([%l_]+)", values))),
    LD_LIBRARY_PATH = ("%s:%s/..:%s/usr/lib"):format(plugins, plugins, root),
    PATH = ("%s/usr/bin:%s"):format(root, os.getenv "PATH"),
  }
  local function slurm(name, ...)
    return support.output { argv = { root .. "/usr/bin/" .. name, ... }, env = env }
  end
  local daemons = { LD_PRELOAD = support.compile(NAMED_LOCALHOST, { "-shared", "-fPIC" }) }
  for name, value in pairs(env) do
    daemons[name] = value
  end

  start_daemon({
    root .. "/usr/sbin/munged",
    "--foreground",
    "--force",
    "--key-file=" .. support.write(home .. "/key", require("cordon.hash").random(64), "600"),
    "--socket=" .. home .. "/munge.socket",
    "--pid-file=" .. home .. "/munged.pid",
    "--seed-file=" .. home .. "/munged.seed",
  }, daemons)
  support.wait_until(function()
    return support.exists(home .. "/munge.socket")
  end, "munged")
  start_daemon({ program(root, "slurmctld"), "-D" }, daemons)
  start_daemon({ program(root, "slurmd"), "-D", "-d", program(root, "slurmstepd") }, daemons)
  support.wait_until(function()
    return slurm("sinfo", "--noheader", "--format=%T") == "idle\n"
  end, "the node")
  assert_on_loopback(values.controller_port)
  assert_on_loopback(values.node_port)
  support.defer(function()
    slurm("scancel", "--user=" .. runtime.uid)
    support.wait_until(function()
      return slurm("squeue", "--noheader") == ""
    end, "an empty queue")
  end)
  return env, slurm
end
