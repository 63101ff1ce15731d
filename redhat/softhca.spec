# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

# The releases of rdma-core that the provider supports.
%global first_release 36
%global last_release 65

# The provider has link-time optimisation of its own, and the rest is tested without.
%global _lto_cflags %{nil}

# The libraries are private.
%global __provides_exclude_from ^%{_libdir}/(softhca|libibverbs)/
%global __requires_exclude ^libsofthca-

%global about softhca gives unmodified RDMA programs an InfiniBand adapter on a machine\
that has none. Its data path is shared memory, and it checks what hardware\
checks.

Name:           softhca
Version:        0.1.0
Release:        1%{?dist}
Summary:        InfiniBand adapter made of software
License:        GPL-2.0-only OR BSD-2-Clause
Source0:        softhca-%{version}.tar.gz
ExclusiveArch:  x86_64 aarch64

BuildRequires:  cmake >= 3.18
BuildRequires:  gcc
BuildRequires:  libstdc++
BuildRequires:  make
BuildRequires:  pkgconfig(jansson)
BuildRequires:  pkgconfig(libdeflate)
BuildRequires:  pkgconfig(libdw)
BuildRequires:  pkgconfig(libevent_core)
BuildRequires:  pkgconfig(libpcap)
BuildRequires:  pkgconfig(zlib) >= 1.2.12
BuildRequires:  pkgconfig(libibverbs)
BuildRequires:  pkgconfig(libnl-route-3.0)
BuildRequires:  rdma-core-devel >= %{first_release}
BuildRequires:  valgrind-devel
Requires:       softhca-provider%{?_isa} = %{version}-%{release}

%description
%{about}

This package has the softhca command and the hosted driver, which needs
neither root nor a kernel module.

%package provider
Summary:        Provider through which libibverbs uses the softhca adapter
Requires:       libibverbs%{?_isa} >= %{first_release}
Requires:       libibverbs%{?_isa} < %[%{last_release} + 1]

%description provider
%{about}

This package has the provider. It needs one of the two drivers, softhca or
softhca-dkms.

%package dkms
Summary:        Source of the softhca kernel module
BuildArch:      noarch
Requires:       dkms
Requires(post): dkms
Requires(preun): dkms
Recommends:     softhca-provider = %{version}-%{release}

%description dkms
%{about}

This package has the Linux module, which DKMS builds for Linux 6.1 and 6.12.
With it loaded, programs find the adapter without a wrapper.

%prep
%autosetup

# Plain CMake, because only Fedora's family has the macros. The tests need a virtual machine.
%build
%set_build_flags
cmake -S . -B build -DBUILD_TESTING=OFF -DCMAKE_BUILD_TYPE=None \
    -DCMAKE_INSTALL_PREFIX=%{_prefix} -DCMAKE_INSTALL_LIBDIR=%{_lib}
cmake --build build %{?_smp_mflags}

%install
for component in provider command module; do
    DESTDIR=%{buildroot} cmake --install build --component $component
done

# A kernel for which the module cannot be built must not fail the transaction.
%post dkms
dkms add -m softhca -v %{version} --rpm_safe_upgrade || :
dkms install -m softhca -v %{version} || :

%preun dkms
dkms remove -m softhca -v %{version} --all --rpm_safe_upgrade || :

%files
%doc CHANGELOG.md README.md docs
%{_bindir}/softhca
%{_libdir}/softhca/libsofthca-filter.so
%{_libdir}/softhca/libsofthca-preload.so
%{_libdir}/softhca/softhca-capture
%{_libdir}/softhca/softhca-standby
%{_libdir}/softhca/softhcad
%dir %{_datadir}/bash-completion
%dir %{_datadir}/bash-completion/completions
%{_datadir}/bash-completion/completions/softhca
%{_mandir}/man1/softhca.1*

%files provider
%license COPYING LICENSES/*
%config(noreplace) %{_sysconfdir}/libibverbs.d/softhca.driver
%{_libdir}/libibverbs/libsofthca-*.so
%dir %{_libdir}/softhca
%{_libdir}/softhca/libsofthca-provider.so
%{_libdir}/softhca/libsofthca-rdmav*.so
%{_libdir}/softhca/softhca-finding
%{_mandir}/man7/softhca.7*

%files dkms
%doc docs/guide/module.md
%license COPYING LICENSES/*
%{_usrsrc}/softhca-%{version}

%changelog
* Fri Dec 25 2026 Softhca maintainers <maintainers@users.noreply.softhca.example> - 0.1.0-1
- First release.
