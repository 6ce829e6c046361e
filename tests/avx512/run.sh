#!/usr/bin/env bash
# Runs the kernels' tests, as built, on an Ice Lake that Bochs emulates: qemu has
# no AVX-512. `./dev test-avx512` calls it.
#
#   run.sh [FLAG of GoogleTest]...
set -euo pipefail
cd "$(dirname "$0")/../.."
tests=$PWD/build/kernels_tests
work=build/avx512
mkdir -p $work/disc
cd $work

if [[ ! -f disc/linux ]]; then
  apt-get download "$(apt-cache depends linux-image-cloud-amd64 | awk '/Depends/ { print $2; exit }')"
  dpkg-deb --fsys-tarfile linux-image-*.deb | tar --extract --to-stdout --wildcards './boot/vmlinuz*' >linux
  mv linux disc/
fi

# When init ends, Linux panics and Bochs quits. The sleep lets the serial port drain.
rm -rf root serial.txt
mkdir -p root/{bin,tmp}
ldd "$tests" /bin/{sh,sleep} | grep -o '/[^ ]* (' | cut -d' ' -f1 | sort -u |
  xargs cp --parents --dereference --target-directory root
cp /bin/{sh,sleep} root/bin
(cd ../.. && cp --parents tests/kernels/math/edge_cases.txt $work/root)
strip "$tests" -o root/bin/tests
cat >root/init <<END
#!/bin/sh
LD_BIND_NOW=1 /bin/tests --gtest_color=no --gtest_brief=1 ${*@Q} && echo All passed
/bin/sleep 1
END
chmod +x root/init
(cd root && find . | cpio --quiet --create --format newc) >disc/initrd
cp /usr/lib/ISOLINUX/isolinux.bin /usr/lib/syslinux/modules/bios/ldlinux.c32 disc/
# Bochs misreports the size of the compact XSAVE area. Linux would turn AVX off for that,
# and lazy binding would crash.
cat >disc/isolinux.cfg <<END
default linux initrd=initrd console=ttyS0,115200 quiet mitigations=off cryptomgr.notests clearcpuid=xsaves,xsavec,fsrm,pku panic=-1 reboot=t
END
genisoimage -quiet -o disc.iso -b isolinux.bin -no-emul-boot -boot-load-size 4 -boot-info-table disc
cat >bochsrc <<END
cpu: model=corei7_icelake_u, ips=200000000, reset_on_triple_fault=0
memory: guest=1024, host=1024
ata0-master: type=cdrom, path=disc.iso, status=inserted
boot: cdrom
com1: enabled=1, mode=file, dev=serial.txt
display_library: term
speaker: enabled=0
sound: driver=dummy
log: bochs.txt
panic: action=fatal
END
printf 'continue\nquit\n' >commands
TERM=vt100 bochs -q -f bochsrc -rc commands </dev/null &>screen.txt || true
sed '/Kernel panic/Q' serial.txt
grep -q '^Instruction sets: AVX3.*, AVX-512 VNNI' serial.txt
grep -q '^All passed' serial.txt
