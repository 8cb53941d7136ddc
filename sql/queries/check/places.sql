-- One row per machine and device: its name in a sentence, such as `gpu09 card 3`.
-- Cards count from 0 in the order of their PCI addresses, as in nvidia-smi. Retired cards still fill their slots.
with cards as (
    select distinct machine, device_id, pci_address from latest
    union
    select machine, device_id, pci_address from checked
    union
    select machine, device_id, pci_address from reported
)

select machine, device_id, machine || case
    when count(distinct coalesce(pci_address, device_id)) over (partition by machine) = 1 then ''
    when pci_address is not null then ' card ' || (dense_rank() over (partition by machine order by pci_address) - 1)
    else ' ' || if(starts_with(device_id, machine || '/'), device_id[len(machine) + 2:], device_id)
end as place
from cards
order by all
