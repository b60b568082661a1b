<?xml version='1.0' encoding='UTF-8'?>
<root version="1">
<Table_xml name="stock" first="true">
<file name="stock" id="c1" mode="0"/>
<column name="id" type="int" native="mysql:int"/>
</Table_xml>
<Data_xml><info><SEQUENCE>1</SEQUENCE><SOURCE_TABLE>stock</SOURCE_TABLE><PRIMARY_KEY/><OPERATION>0</OPERATION><TIMESTAMP>1970-01-01T00:00:00.000001Z</TIMESTAMP><NODE>shop&lt;0123456789.abcdef0123</NODE></info><data><id>7</id></data></Data_xml>
<Table_xml name="stock" sheet="xflow-hints-1:WEZCAQAAAOkS5gEKnAESaQoCaWQQAzIJbXlzcWw6aW50UhEKDGhpbnQuaWdub3JlcxIBNVISCgxoaW50Lmxhc3RfaWQSAjQxUhkKD2hpbnQudGVzdC5vd25lchIGY29sdW1uUhQKD2hpbnQud2lkZXJfdHlwZRIBNCIVCg1oaW50LmNhcHR1cmVkEgR0cnVlIhgKD2hpbnQudGVzdC5vd25lchIFdGFibGUiJAoCYzESBXN0b2NrQhcKD2hpbnQudGVzdC5vd25lchIEZmlsZVIfCg9oaW50LnRlc3Qub3duZXISDHJ1biAmIOaVsOmHjw==" last="true">
<file name="stock" id="c1" mode="0"/>
<column name="id" type="int" native="mysql:int"/>
</Table_xml>
</root>
