# Runs inside the VM, as root. The first port is the host's standard output; the second takes the exit code.
export HOME=/root LANG=C.UTF-8 PYTHONUNBUFFERED=1 PATH="/opt/testbed/bin:$PATH"
cd /work/main
{
    if [ -b /dev/vdd ]; then docker load --quiet < /dev/vdd > /dev/null; fi
    bash /work/command < /dev/null
    echo $? > /dev/virtio-ports/status
    sleep 1  # For the last of the output to cross.
    systemctl poweroff --force --force 2> /dev/null
} 2>&1 | cat > /dev/virtio-ports/output
