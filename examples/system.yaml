# For --system: GB300 racks with 400 Gb/s NICs, on a fabric that is not oversubscribed.
version: 1
name: our-gb300
base: gb300
nic_gb_per_s: 50
oversubscription: [1]
