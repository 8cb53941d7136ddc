"""Small made-up files of each format that has no real one in h100/."""

from tests.support import DATA

H100 = DATA / "h100"


def clpeak_log(rate="100.00", device="Toy GPU"):
    return f"""
Platform: Toy CL
  Device: {device}
    Driver version  : 1.2 (VM) (Linux x64)

    Single-precision compute (GFLOPS)
      float   : 50.00
      float4  : {rate}
"""


def bandwidth_log(rate="25.0"):
    return f"""[CUDA Bandwidth Test] - Starting...
 Device 0: Toy GPU

 Host to Device Bandwidth, 1 Device(s)
 PINNED Memory Transfers
   Transfer Size (Bytes)\tBandwidth(GB/s)
   32000000\t\t\t{rate}

Result = PASS
"""


def nvbandwidth_log(rate="25.00", host="elm1"):
    return f"""nvbandwidth Version: v0.8
Driver Version: 550.1

{host}
Device 0: Toy GPU (00000000:01:00)

Running host_to_device_memcpy_ce.
memcpy CE CPU(row) -> GPU(column) bandwidth (GB/s)
           0
 0     {rate}

SUM host_to_device_memcpy_ce {rate}
"""


def nvbandwidth_copies(version="v1.0.0"):
    return f"""nvbandwidth Version: {version}
Driver Version: 580.1

elm1
Device 0: Toy GPU (00000000:01:00)

Running device_local_copy.
memcpy CE local GPU(column) bandwidth (GB/s)
           0
 0    900.00

SUM device_local_copy 900.00
COEFFICIENT_OF_VARIATION device_local_copy 0.000210

Running device_local_copy_sm.
memcpy SM local GPU(column) bandwidth (GB/s)
           0
 0    800.00

SUM device_local_copy_sm 800.00
COEFFICIENT_OF_VARIATION device_local_copy_sm 0.000120

Waived device_to_device_memcpy_read_ce: needs two GPUs
SUITE_EXECUTION_TIME 1.50 s
"""


AMD_CLPEAK = """Platform: AMD Accelerated Parallel Processing
  Device: Toy GPU
    Driver version  : 2639.3 (Linux x64)
    Transfer bandwidth (GBPS)
      enqueueWriteBuffer         : 38.00
      enqueueMapBuffer(for read) : 200000.00
"""

EARLY_BANDWIDTH = """ Device 0: Toy GPU
 Host to Device Bandwidth, 1 Device(s), Paged memory
   Transfer Size (Bytes)\tBandwidth(MB/s)
   1048576\t\t\t1000.0
 Host to Device Bandwidth, 1 Device(s), Pinned memory
   Transfer Size (Bytes)\tBandwidth(MB/s)
   1048576\t\t\t2000.0
"""

ROUGH_CLPEAK = """Platform: Empty
Platform: Toy CL
  Device: Toy GPU
    Driver version: 7.1 (Win32)
3 warnings generated.
    Global memory bandwidth (GBPS)
      float   : 2 warnings generated.
11.50
      float2  : clEnqueueNDRangeKernel(-5)
      Tests skipped
    No double precision support! Skipped
    Transfer bandwidth (GBPS)
      enqueueWriteBuffer         : 4.00
      enqueueReadBuffer          : inf
      enqueueMapBuffer(for read) : 900.00
        memcpy from mapped ptr   : 3.00
      enqueueUnmap(after write)  : 1.#J
    Kernel launch latency : -20.50 us
  Device: Toy GPU
    Kernel launch latency : 9.00 us
Room temperature : 25
"""

CLPEAK_1_XML = """<?xml version="1.0" encoding="utf-8"?>
<clpeak os="Linux x64">
  <platform name="Toy CL">
    <device name="Toy GPU" driver_version="7.1" compute_units="8" clock_frequency="900" clock_frequency_unit="MHz">
      <global_memory_bandwidth unit="gbps"><float>11.5</float><float2>12.5</float2></global_memory_bandwidth>
      <transfer_bandwidth unit="gbps"><enqueuewritebuffer>4</enqueuewritebuffer></transfer_bandwidth>
      <kernel_launch_latency unit="us">9.25</kernel_launch_latency>
    </device>
  </platform>
</clpeak>
"""

OCL_BANDWIDTH = """device,platform name,device name,size (B),memory,access,direction,time (s),bandwidth (MB/s)
0,Toy CL,Toy CPU, with vectors,1048576,pinned,mapped,HtoD,0.001,1000
1,Toy CL,Toy GPU,1048576,pageable,direct,DtoH,0.500,2000
1,Toy CL,Toy GPU,1048576,pinned,mapped,DtoH,0.500,4000
"""

BANDWIDTH_TEXT = """[CUDA Bandwidth Test] - Starting...
 Device 1: Toy GPU
 Quick Mode

 Host to Device Bandwidth, 1 Device(s)
 PAGEABLE Memory Transfers
   Transfer Size (Bytes)\tBandwidth(MB/s)
   33554432\t\t\t1000.0

 Device to Device Bandwidth, 1 Device(s)
 PINNED Memory Transfers
   Transfer Size (Bytes)\tBandwidth(GB/s)
   32000000\t\t\t500.0

Result = PASS
"""

BANDWIDTH_CSV = """ Device 0: Toy GPU
bandwidthTest-D2H-Pinned, Bandwidth = 0.5 GB/s, Time = 0.00000 s, Size = 1000 bytes, NumDevsUsed = 1
bandwidthTest-D2D, Bandwidth = 3.0 GB/s, Time = 0.00000 s, Size = 1000 bytes, NumDevsUsed = 1
 Device 0: Toy GPU
 Device 1: Toy GPU
bandwidthTest-H2D-Paged, Bandwidth = 8.0 GB/s, Time = 0.00100 s, Size = 4000 bytes, NumDevsUsed = 2
"""

NVBANDWIDTH_PAIR = """nvbandwidth Version: v0.5
Driver Version: 550.1

Device 0: Toy GPU (00000000:0A:00)
Device 1: Toy GPU (00000000:0B:00)

Running device_to_device_memcpy_write_ce.
memcpy CE GPU(row) <- GPU(column) bandwidth (GB/s)
           0         1
 0       N/A     20.00
 1     21.00       N/A

SUM device_to_device_memcpy_write_ce 41.00

Waiving all_to_one_write_ce.

Running host_device_latency_sm.
memory latency SM CPU(row) <-> GPU(column) (ns)
           0         1
 0    600.00    610.00

SUM host_device_latency_sm 1210.00
"""

TABLE = """machine,device,measured_at,benchmark,value,unit,param_size,clock_mhz
gpu01,Toy GPU,2024-06-02T00:00:00Z,sgemm,2438.5,ms,4096,1357
gpu02,Toy GPU,2024-06-13T00:00:00Z,transfer.d2d,1.25,TB/s,1GiB,
"""

LOGS = [
    ROUGH_CLPEAK,
    CLPEAK_1_XML,
    OCL_BANDWIDTH,
    BANDWIDTH_TEXT,
    BANDWIDTH_CSV,
    NVBANDWIDTH_PAIR,
    *(path.read_text() for path in sorted(H100.iterdir())),
]
